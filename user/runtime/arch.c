#include "runtime/arch.h"

extern const struct runtime_arch runtimes_on_x86_64, runtimes_on_aarch64;

const struct runtime_arch *runtime_arch_of(unsigned int elf_machine)
{
	static const struct runtime_arch *const all[] = { &runtimes_on_x86_64,
							  &runtimes_on_aarch64 };

	array_for_each(arch, all)
		if ((*arch)->elf_machine == elf_machine)
			return *arch;
	return NULL;
}
