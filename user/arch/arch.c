#include "arch/arch.h"

#include "arch/aarch64/aarch64.h"
#include "arch/x86_64/x86_64.h"
#include "base/text.h"

/* The first is the only one that releases before format version 2 knew. */
static const struct arch *const architectures[] = { &arch_x86_64, &arch_aarch64 };

const struct arch *arch_by_name(const char *name)
{
	array_for_each(arch, architectures)
		if (!name || streq(name, (*arch)->name))
			return *arch;
	return NULL;
}

const struct arch *arch_by_elf_machine(unsigned int machine)
{
	array_for_each(arch, architectures)
		if ((*arch)->elf_machine == machine)
			return *arch;
	return NULL;
}

const char *register_name(const struct arch *arch, enum reg reg)
{
	arch_for_each_register(info, arch)
		if (info->reg == reg)
			return info->name;
	return NULL;
}

uint64_t access_index(const struct memory_access *access, uint64_t value)
{
	if (access->index_width != INDEX_WHOLE)
		value = access->index_width == INDEX_SIGNED_32 ? (uint64_t)(int32_t)value
							       : (uint32_t)value;
	return value * access->scale;
}

bool access_address(const struct memory_access *access, const struct registers *regs,
		    uint64_t *address)
{
	const enum reg terms[] = { access->base, access->index,
				   access->thread_local ? REGISTER_TLS : REGISTER_NONE };

	*address = access->displacement;
	array_for_each(reg, terms) {
		if (*reg == REGISTER_NONE)
			continue;
		if (!register_known(regs, *reg))
			return false;
		*address += reg == &terms[1] ? access_index(access, regs->value[*reg])
					     : regs->value[*reg];
	}
	return true;
}
