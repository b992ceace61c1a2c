#pragma once
#include "prelude.h"

/* Why a cell's inputs were left as they are. */
enum { CELL_MISSING = 1, CELL_HUGE = 2 };
