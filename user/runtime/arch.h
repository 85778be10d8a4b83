/*
 * What runtimes do differently on each CPU. An interpreter has that of its own file, so a crash
 * shows the same frames on any machine. Each CPU's folder here has the values.
 */
#pragma once

#include "arch/arch.h"

struct go;

/* Bytes from the frame pointer, in any frame that has one. */
#define FRAME_LINK 0
#define FRAME_RETURN 8
#define FRAME_END 16

/* What HotSpot's tables do not say of its frames. Offsets are from the frame pointer. */
struct hotspot_frames {
	int bytecode, fixed_part; /* of an interpreted frame */
	int call_wrapper;	  /* in the frame of the stub by which the JVM calls Java */
	enum reg bytecode_register;
	unsigned int epilogue_instructions; /* the most, from taking a frame down to returning */
};

struct v8_frames {
	int last_exit; /* in an entry from C++: where JavaScript had last called that */
	/* The interpreter writes its place to the frame only before a call. */
	enum reg bytecode_register, offset_register;
	int code_alignment;
};

struct runtime_arch {
	uint16_t elf_machine;
	bool tls_follows_pointer; /* thread-local variables are above the thread pointer */
	/*
	 * The first and last places, from the thread pointer, where a release of glibc may have the
	 * thread's array of pointers to blocks of pthread keys.
	 */
	int first_key_blocks, last_key_blocks;
	struct hotspot_frames hotspot;
	struct v8_frames v8;

	/* Where Go's code has its g, if that may be nowhere in thread-local storage. */
	enum reg go_g;
	/* Fills in go->at. False if the code is not as expected. */
	bool (*read_go_offsets)(struct go *go);
};

/* NULL for a CPU that we do not know. */
const struct runtime_arch *runtime_arch_of(unsigned int elf_machine);

static inline const struct arch *runtime_cpu(const struct runtime_arch *arch)
{
	return arch_by_elf_machine(arch->elf_machine);
}

/* The register that a call leaves its return address in, or REGISTER_NONE. */
static inline enum reg runtime_link(const struct runtime_arch *arch)
{
	return runtime_cpu(arch)->link_register;
}

/* Whether a row that tools/offsets has made is for a file's CPU. */
static inline bool offsets_fit(int64_t row_machine, unsigned int elf_machine)
{
	return !row_machine || row_machine == elf_machine;
}

/* A return address without its signature. */
static inline uint64_t runtime_unsigned(const struct runtime_arch *arch, uint64_t address)
{
	return address & runtime_cpu(arch)->return_address_mask;
}
