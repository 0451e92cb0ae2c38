// Runs `body` on both threads of a parallel region, or once if this is built without OpenMP.
void run_in_region(void (*body)(void)) {
#ifdef _OPENMP
#pragma omp parallel num_threads(2)
#endif
  body();
}
