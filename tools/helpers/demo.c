/* A shop that frees an order and goes on using it. The freed memory is reused for a note. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>

#define STEP static __attribute__((noipa))

struct customer {
	long id;
	long discount;
};

struct order {
	long number, placed, cents;
	struct customer *customer;
};

struct order *queue[2];
char *note;

STEP void place_order(int slot, long cents, struct customer *customer)
{
	queue[slot] = malloc(sizeof(struct order));
	*queue[slot] = (struct order){ .number = slot, .cents = cents, .customer = customer };
	DTRACE_PROBE2(shop, order__placed, queue[slot], cents);
}

/* The bug: the order stays in the queue. */
STEP void cancel_order(int slot)
{
	DTRACE_PROBE1(shop, object__free, queue[slot]);
	free(queue[slot]);
}

STEP void add_note(const char *email)
{
	note = malloc(sizeof(struct order) + 8);
	snprintf(note, sizeof(struct order) + 8, "order cancelled, notify %s", email);
	DTRACE_PROBE1(shop, note__added, note);
}

STEP long price(const struct order *order)
{
	return order->cents - order->customer->discount;
}

static void *checkout(void *total)
{
	static struct customer regular = { 1, 50 };

	pthread_setname_np(pthread_self(), "checkout");
	place_order(0, 1299, &regular);
	place_order(1, 450, &regular);
	cancel_order(1);
	add_note("support@example.org");
	for (int slot = 0; slot < 2; slot++)
		*(long *)total += price(queue[slot]);
	return NULL;
}

int main(void)
{
	pthread_t thread;
	long total = 0;

	pthread_create(&thread, NULL, checkout, &total);
	pthread_join(thread, NULL);
	return printf("%ld\n", total) < 0;
}
