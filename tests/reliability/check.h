// For the tests that are plain C programs.
#pragma once

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) \
  if (!(condition)) exit(fprintf(stderr, "line %d: %s\n", __LINE__, #condition) != 0)
