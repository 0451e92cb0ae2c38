// Copies between the caller's matrices and padded ones, at any alignment on either side.
#include "backends/cuda/kernels/unaligned.cuh"

namespace gd::cuda {
namespace {

// Each chunk is 16 aligned bytes of the destination, cut short at the ends of a row.
GD_DEVICE void copy_chunks(const Repack& job, uint32_t block) {
  const ByteMatrix& from = job.from;
  const ByteMatrix& to = job.to;
  const SafeLoads safe(from.data,
                       (job.items - 1) * from.item_pitch + (from.rows - 1) * from.row_pitch + from.row_bytes);
  struct {
    const char* from;
    char* to;
    int read, written;
  } chunks[kRepackChunksPerThread];
#pragma unroll
  for (int i = 0; i < kRepackChunksPerThread; ++i) {
    const uint32_t piece = (block * kRepackChunksPerThread + i) * kRepackThreads + threadIdx.x;
    const auto [line, chunk] = divide(piece, job.pieces_per_row);
    const auto [item, row] = divide(line, job.rows_per_item);
    char* to_row = to.data + item * to.item_pitch + row * to.row_pitch;
    const int end = (chunk + 1) * 16 - misalignment(to_row, 16);
    const int begin = chunk == 0 ? 0 : end - 16;
    const int written = piece < job.pieces ? count_before(to.row_bytes, begin, end - begin) : 0;
    chunks[i] = {from.data + item * from.item_pitch + row * from.row_pitch + begin, to_row + begin,
                 row < from.rows ? count_before(from.row_bytes, begin, written) : 0, written};
    if (chunks[i].read > 0) prefetch_line(chunks[i].from);
  }
  await_previous_kernel();
  UnalignedRead reads[kRepackChunksPerThread];
#pragma unroll
  for (int i = 0; i < kRepackChunksPerThread; ++i) reads[i].start(chunks[i].from, chunks[i].read, safe);
    // Only C has ragged rows here, and its elements have two bytes or more.
#pragma unroll
  for (int i = 0; i < kRepackChunksPerThread; ++i)
    store_within(chunks[i].to, reads[i].finish(), 0, chunks[i].written);
}

// The 8-bit tensor cores want both inputs along K. A thread reads 16 bytes of a row and writes 16 of a
// column.
GD_DEVICE void transpose_tile(const Repack& job, uint32_t block) {
  const ByteMatrix& from = job.from;
  const ByteMatrix& to = job.to;
  const auto [band, column_tile] = divide(block, job.pieces_per_row);
  const auto [item, row_tile] = divide(band, job.rows_per_item);
  const int line = threadIdx.x / 4;
  const int byte = threadIdx.x % 4 * 16;

  const int64_t from_row = int64_t{column_tile} * kTransposeTile + line;
  const int64_t from_byte = int64_t{row_tile} * kTransposeTile + byte;
  const char* from_item = from.data + item * from.item_pitch;
  await_previous_kernel();
  UnalignedRead read;
  read.start(from_item + from_row * from.row_pitch + from_byte,
             from_row < from.rows ? count_before(from.row_bytes, from_byte, 16) : 0,
             SafeLoads(from_item, (from.rows - 1) * from.row_pitch + from.row_bytes));
  // Each group of 16 lines swaps its chunks differently, so that reading a column has no bank conflicts.
  char* tile = shared_memory();
  *reinterpret_cast<uint4*>(tile + line * kTransposeTile + (byte ^ (line & 48))) = read.finish();
  __syncthreads();

  Run<char, 16> column;
#pragma unroll
  for (int i = 0; i < 16; ++i) column.at[i] = tile[(byte + i) * kTransposeTile + (line ^ byte)];
  const int64_t to_row = int64_t{row_tile} * kTransposeTile + line;
  const int64_t to_byte = int64_t{column_tile} * kTransposeTile + byte;
  if (to_row < to.rows && to_byte < to.row_bytes) {
    store_run(to.data + item * to.item_pitch + to_row * to.row_pitch + to_byte, column);
  }
}

GD_KERNEL(80) void repack(GD_ARGUMENTS(RepackArguments) arguments) {
  const bool second = blockIdx.x >= arguments.jobs[0].blocks;
  const Repack& job = arguments.jobs[second ? 1 : 0];
  const uint32_t block = second ? blockIdx.x - arguments.jobs[0].blocks : blockIdx.x;
  if (job.transpose) {
    transpose_tile(job, block);
  } else {
    copy_chunks(job, block);
  }
}

}  // namespace

Kernel<RepackArguments> repack_kernel() { return as_kernel<RepackArguments>(repack); }

}  // namespace gd::cuda
