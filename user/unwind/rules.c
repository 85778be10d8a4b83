#include "unwind/rules.h"

#include "runtime/runtime.h"

#define MAX_RULE_OPS 1024

typedef VEC(Dwarf_Op) op_vec;

static void add_rule(struct frame_rules *rules, op_vec *all, enum reg reg, const Dwarf_Op *ops,
		     size_t count)
{
	/* With no operations, a rule that is absurdly long fails when it is applied. */
	count = count > MAX_RULE_OPS ? 0 : count;
	rules->rules[rules->count++] = (struct frame_rule){ reg, all->count, count };
	for (size_t i = 0; i < count; i++)
		vec_push(all, ops[i]);
}

struct frame_rules *frame_rules_read(const struct arch *arch, struct module *module,
				     uint64_t address)
{
	AUTO_FREE Dwarf_Frame *frame = module_unwind_rules(module, address);
	struct frame_rules rules = {}, *copy;
	AUTO_VEC op_vec all = {};
	Dwarf_Op storage[3], *ops;
	size_t count;

	if (frame &&
	    dwarf_frame_info(frame, NULL, NULL, &rules.signal_frame) == (int)arch->return_column &&
	    !dwarf_frame_cfa(frame, &ops, &count)) {
		add_rule(&rules, &all, REGISTER_NONE, ops, count);
		/* libdw's default for a register with no rule can be wrong, so it gets none. */
		for (unsigned int i = 0; i < arch->dwarf_count; i++)
			if (!dwarf_frame_register(frame, (int)i, storage, &ops, &count) && count)
				add_rule(&rules, &all,
					 i == arch->return_column ? REGISTER_PC
								  : arch->registers[i].reg,
					 ops, count);
		/* No operations and no place for them is how libdw says "unchanged". */
		rules.link_unsaved = arch->link_register != REGISTER_NONE &&
				     !dwarf_frame_register(frame, (int)arch->return_column, storage,
							   &ops, &count) &&
				     !count && !ops;
	}
	copy = must_calloc(1, sizeof(rules) + all.count * sizeof(Dwarf_Op));
	*copy = rules;
	for (size_t i = 0; i < all.count; i++)
		copy->ops[i] = all.items[i];
	return copy;
}

void frame_rules_add_conventions(struct module *module, uint64_t address, struct frame_rules *rules)
{
	for_each_runtime(runtime)
		if (runtime->add_unwind_rules)
			runtime->add_unwind_rules(module, address, rules);
}

const struct frame_rules *frame_rules_of_call(const struct address_space *space,
					      const struct code_range *range,
					      uint64_t return_address)
{
	struct map *known = module_call_sites(range->module);
	uint64_t address = return_address - 1 - range->bias;
	struct frame_rules *rules = map_get(known, KEY(address));
	struct instruction call;

	if (!rules) {
		rules = frame_rules_read(space->arch, range->module, address);
		rules->follows_call = space_call_before(space, return_address, &call);
		frame_rules_add_conventions(range->module, address, rules);
		map_put(known, KEY(address), rules);
	}
	return rules;
}
