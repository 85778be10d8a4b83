// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * The subroutines of D that need a loop. This object is never loaded: the compiler copies the
 * functions that a script calls into the script's own programs (see user/dlang/emit/routines.c).
 */
#include "d_kernel.bpf.h"
#include "d_numbers.bpf.h"
#include "d_paths.bpf.h"
#include "d_stack.bpf.h"
#include "d_strings.bpf.h"
