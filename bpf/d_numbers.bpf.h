/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Numbers and network addresses as text, and the buckets of histograms. */
#pragma once

#include "d_routine.bpf.h"

#define MAX_BASE 36
#define MAX_DIGITS 64
#define AF_INET 2
#define AF_INET6 10
#define ARPHRD_ETHER 1
#define ARPHRD_INFINIBAND 32

/* values[0] is the number, values[1] the base, and values[2] the weight of the next digit. */
STEP(find_first_digit)
{
	if (w->values[0] / w->values[2] < w->values[1])
		return true;
	w->values[2] *= w->values[1];
	return false;
}

STEP(put_digit)
{
	__u64 digit = w->values[0] / w->values[2] % w->values[1];

	put(w, digit < 10 ? '0' + digit : 'a' - 10 + digit);
	w->values[2] /= w->values[1];
	return !w->values[2];
}

static __always_inline void put_number(struct d_work *w, __u64 number, __u64 base,
				       __u64 least_weight)
{
	w->values[0] = number;
	w->values[1] = base;
	w->values[2] = least_weight;
	repeat(w, MAX_DIGITS, find_first_digit);
	repeat(w, MAX_DIGITS, put_digit);
}

ROUTINE2(d_lltostr, __s64 number, __u64 base)
{
	if (base < 2 || base > MAX_BASE)
		return fault(w, D_FAULT_OPERATION, 0);
	w->end = 0;
	if (base == 10 && number < 0) {
		put(w, '-');
		number = -(__u64)number;
	}
	if (base == 16 || (base == 8 && number))
		put(w, '0');
	if (base == 16)
		put(w, 'x');
	put_number(w, number, base, 1);
	return give_string(w, OUT, 0, w->end);
}

STEP(skip_blank)
{
	w->at = index;
	return *at(w, FIRST, index) != ' ' && *at(w, FIRST, index) != '\t';
}

STEP(take_digit)
{
	__u8 byte = *at(w, FIRST, w->at++), letter = (byte | ('a' ^ 'A')) - 'a';
	__u64 digit = (__u8)(byte - '0') < 10 ? byte - '0' : letter < 26 ? letter + 10 : MAX_BASE;

	if (digit >= w->values[1])
		return true;
	w->result = w->result * w->values[1] + digit;
	return false;
}

ROUTINE2(d_strtoll, __u64 text, __u64 base)
{
	__u8 sign;

	if (base < 2 || base > MAX_BASE)
		return fault(w, D_FAULT_OPERATION, 0);
	if (load_first(w, text))
		return D_FAULT_ADDRESS;
	repeat(w, MAX_STEPS, skip_blank);
	sign = *at(w, FIRST, w->at);
	w->at += sign == '-' || sign == '+';
	if (base == 16 && *at(w, FIRST, w->at) == '0' &&
	    (*at(w, FIRST, w->at + 1) | ('a' ^ 'A')) == 'x')
		w->at += 2;
	w->values[1] = base;
	w->result = 0;
	repeat(w, MAX_STEPS, take_digit);
	return give(w, sign == '-' ? -w->result : w->result);
}

static __always_inline long load_bytes(struct d_work *w, __u64 address, __u32 size)
{
	w->end = 0;
	if (bpf_probe_read_kernel(at(w, FIRST, 0), size, (void *)address))
		return fault(w, D_FAULT_ADDRESS, address);
	return D_FAULT_NONE;
}

/* Of the bytes of FIRST from `start` on. */
STEP(put_ipv4_byte)
{
	if (index)
		put(w, '.');
	put_number(w, *at(w, FIRST, w->start + index), 10, 1);
	return false;
}

static __always_inline long give_ipv4(struct d_work *w, __u32 start)
{
	w->start = start;
	repeat(w, 4, put_ipv4_byte);
	return give_string(w, OUT, 0, w->end);
}

static __always_inline __u32 ipv6_group(struct d_work *w, __u32 index)
{
	return *at(w, FIRST, 2 * index) << 8 | *at(w, FIRST, 2 * index + 1);
}

/* The longest run of zero groups so far is `length` from `start`, and the current one is `at`. */
STEP(find_zero_run)
{
	w->at = ipv6_group(w, index) ? 0 : w->at + 1;
	if (w->at > w->length && w->at > 1) {
		w->length = w->at;
		w->start = index + 1 - w->at;
	}
	return false;
}

STEP(put_ipv6_group)
{
	if (index - w->start < w->length) {
		if (index == w->start) {
			put(w, ':');
			put(w, ':');
		}
		return false;
	}
	if (index && index != w->start + w->length)
		put(w, ':');
	put_number(w, ipv6_group(w, index), 16, 1);
	return false;
}

/* Unless it is strict, an address that holds one of IPv4 is written as only that. */
static __always_inline long give_ipv6(struct d_work *w, __u64 address, bool strict)
{
	bool holds_ipv4;

	if (load_bytes(w, address, 16))
		return D_FAULT_ADDRESS;
	w->at = w->length = w->start = 0;
	repeat(w, 8, find_zero_run);
	holds_ipv4 =
		!w->start && (w->length == 6 || (w->length == 5 && ipv6_group(w, 5) == 0xffff));
	if (holds_ipv4 && !strict)
		return give_ipv4(w, 12);
	repeat(w, holds_ipv4 ? 6 : 8, put_ipv6_group);
	if (!holds_ipv4)
		return give_string(w, OUT, 0, w->end);
	if (w->length == 5)
		put(w, ':');
	return give_ipv4(w, 12);
}

ROUTINE2(d_inet_ntoa6, __u64 address, __u64 strict)
{
	return give_ipv6(w, address, strict);
}

ROUTINE2(d_inet_ntop, __u64 family, __u64 address)
{
	if (family == AF_INET)
		return load_bytes(w, address, 4) ?: give_ipv4(w, 0);
	return family == AF_INET6 ? give_ipv6(w, address, true) : fault(w, D_FAULT_OPERATION, 0);
}

STEP(put_link_byte)
{
	if (index)
		put(w, ':');
	put_number(w, *at(w, FIRST, index), 16, 16);
	return false;
}

ROUTINE2(d_link_ntop, __u64 type, __u64 address)
{
	__u32 size = type == ARPHRD_ETHER ? 6 : 20;

	if (type != ARPHRD_ETHER && type != ARPHRD_INFINIBAND)
		return fault(w, D_FAULT_OPERATION, 0);
	if (load_bytes(w, address, size))
		return D_FAULT_ADDRESS;
	repeat(w, size, put_link_byte);
	return give_string(w, OUT, 0, w->end);
}

/* These three give the value that stands for a bucket: of all in it, the nearest to zero. */

ROUTINE1(d_quantize, __s64 value)
{
	__u64 sign = value >> 63, bits = (value ^ sign) - sign;

	bits >>= bits >> 63;
#pragma clang loop unroll(full)
	for (int shift = 1; shift < 64; shift *= 2)
		bits |= bits >> shift;
	bits -= bits >> 1;
	return give(w, (bits ^ sign) - sign);
}

/* Here it is the lowest, and all below the base are one less than the base. */
ROUTINE(d_lquantize, __s64 value, __s64 base, __u64 levels, __u64 step)
{
	__u64 level = ((__u64)value - base) / step;

	return give(w, value < base ? base - 1
				    : base + (__s64)((level < levels ? level : levels) * step));
}

/* low and high are the powers of the factor where its range begins and ends. */
ROUTINE(d_llquantize, __s64 value, __u64 factor_and_steps, __u64 low, __u64 high)
{
	__u64 sign = value >> 63, size = (value ^ sign) - sign, width;

	if (size < low || size >= high)
		return give(w, size < low ? 0 : (high ^ sign) - sign);
	w->values[0] = size;
	w->values[1] = factor_and_steps >> 16;
	w->values[2] = low;
	repeat(w, MAX_DIGITS, find_first_digit);
	width = w->values[2] * w->values[1] / (factor_and_steps & 0xffff) ?: 1;
	size -= size % width;
	return give(w, ((size > w->values[2] ? size : w->values[2]) ^ sign) - sign);
}
