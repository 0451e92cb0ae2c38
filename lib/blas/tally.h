#pragma once

#include "blas/tally_file.h"

namespace gd::blas {

// Null unless `gemmdb run` asked for counts.
extern TallyFile* tally_file;
extern constinit thread_local TallyFile::Slot* tally_slot;
void take_tally_slot();

inline void count_call(Routine routine) {
  if (tally_file == nullptr) return;
  if (tally_slot == nullptr) [[unlikely]]
    take_tally_slot();
  tally_slot->calls[routine].fetch_add(1, std::memory_order_relaxed);
}

}  // namespace gd::blas
