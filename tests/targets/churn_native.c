/* The native half of Churn.java. */
#include "common.h"

struct samples {
	long first, last, count;
};

static NOINLINE int add_sample(struct samples *samples)
{
	return (int)++samples->count;
}

int Java_Churn_record(void *environment, void *class, struct samples *buffer)
{
	return HIDE(add_sample(buffer)) + 1;
}
