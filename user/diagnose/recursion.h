/* Finds the functions that a stack goes through again and again. */
#pragma once

#include "diagnose/scene.h"

#define MAX_CYCLE_NAMES 4

struct recursion {
	/* A frame of each function in it, the most telling first. */
	const struct frame *members[MAX_CYCLE_NAMES];
	size_t member_count;
	size_t rounds;	/* how often the first member is in the stack */
	uint64_t bytes; /* of stack that they take, as far as it was unwound */
};

/* Looks at the first `count` frames of the scene's stack. False if none is there three times. */
bool recursion_find(const struct scene *scene, size_t count, struct recursion *recursion);
