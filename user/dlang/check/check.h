/* From syntax to nodes. Each function fails the compilation rather than return something wrong. */
#pragma once

#include "dlang/node.h"

/* node.c */

void d_require_depth(struct d_compiler *c, int depth);
struct d_node *d_node_new(struct d_compiler *c, struct d_node model);
struct d_node *d_node_constant(struct d_compiler *c, struct d_type *type, uint64_t bits);
struct d_node *d_node_string(struct d_compiler *c, const char *text);
struct d_node *d_node_cast(struct d_compiler *c, struct d_node *node, struct d_type *type);
/* The operands must have been converted. Constants are folded. */
struct d_node *d_node_binary(struct d_compiler *c, enum d_operator op, struct d_type *type,
			     struct d_node *left, struct d_node *right);
struct d_node *d_node_sequence(struct d_compiler *c, struct d_node *const *nodes, uint32_t count);
/* As an assignment would convert it; NULL if it would not. */
struct d_node *d_node_convert(struct d_compiler *c, struct d_node *node, struct d_type *type);
/* An array becomes a pointer to its first item. */
struct d_node *d_node_decay(struct d_compiler *c, struct d_node *node);
const char *d_node_type_name(struct d_compiler *c, const struct d_node *node);
/* Gives each node a place, from `start` on. The size that it returns includes `start`. */
struct d_values d_lay_out(struct d_compiler *c, struct d_node *const *nodes, uint32_t count,
			  uint32_t start);
/* The index of the map for entries of that shape. */
uint32_t d_map_for(struct d_compiler *c, struct d_map shape);

/* clause.c */

bool d_hook_serves(const struct d_hook *hook, const struct d_clause *clause);

/* kept_stack.c */

/* Adds a clause that copies a thread's stack as it leaves its CPU, for this one to use later. */
void d_keep_stack_for(struct d_compiler *c, const struct d_clause *clause);

/* expression.c */

struct d_node *d_check(struct d_compiler *c, const struct d_syntax *syntax);
/* The same for what is to be used as a whole, so that a translated struct has to be built. */
struct d_node *d_check_value(struct d_compiler *c, const struct d_syntax *syntax);
struct d_node **d_check_list(struct d_compiler *c, const struct d_syntax *owner);
struct d_node *d_check_with(struct d_compiler *c, const struct d_syntax *syntax,
			    const struct d_binding *bindings);
/* Of text of the library's kind. */
struct d_node *d_check_text(struct d_compiler *c, const char *text);
bool d_check_constant(struct d_compiler *c, const struct d_syntax *syntax, int64_t *value);
struct d_node *d_check_condition(struct d_compiler *c, const struct d_syntax *syntax,
				 const char *tag, const char *what);

/* operator.c */

struct d_node *d_check_unary(struct d_compiler *c, const struct d_syntax *syntax);
struct d_node *d_check_binary(struct d_compiler *c, const struct d_syntax *syntax);
struct d_node *d_check_conditional(struct d_compiler *c, const struct d_syntax *syntax);
struct d_node *d_check_assignment(struct d_compiler *c, const struct d_syntax *syntax);
struct d_node *d_dereference(struct d_compiler *c, struct d_node *pointer);
struct d_node *d_pointer_add(struct d_compiler *c, enum d_operator op, struct d_node *pointer,
			     struct d_node *count);

/* name.c */

struct d_name *d_declare(struct d_compiler *c, const struct d_name *model);
struct d_node *d_check_name(struct d_compiler *c, const struct d_syntax *syntax);
struct d_node *d_check_index(struct d_compiler *c, const struct d_syntax *syntax);
struct d_node *d_check_kernel_symbol(struct d_compiler *c, const struct d_syntax *syntax,
				     bool address_only);
/* Whether a name, with or without keys, is one that an assignment would declare. */
bool d_is_undeclared(struct d_compiler *c, const struct d_syntax *target);
void d_declare_by_assignment(struct d_compiler *c, const struct d_syntax *target,
			     struct d_type *type, bool may_widen);
/* For a variable that is given 64 bits: see too_narrow in struct d_script. */
void d_note_wide_store(struct d_compiler *c, const struct d_name *variable);
struct d_node *d_expand_inline(struct d_compiler *c, struct d_name *inlined,
			       struct d_node *const *keys);
void d_validate_inline(struct d_compiler *c, struct d_name *inlined);
/* Checks the keys of `owner`, and converts them to a signature, which is made if it is NULL. */
struct d_node **d_check_keys(struct d_compiler *c, const struct d_syntax *owner, const char *name,
			     struct d_member **signature, bool declared);

/* probe.c: the names that depend on the hook. Each returns NULL for any other. */

struct d_node *d_check_probe_name(struct d_compiler *c, const char *name);
struct d_node *d_check_probe_array(struct d_compiler *c, const struct d_syntax *index);

/* member.c */

struct d_node *d_check_member(struct d_compiler *c, const struct d_syntax *syntax);
struct d_node *d_check_offsetof(struct d_compiler *c, const struct d_syntax *syntax);
struct d_node *d_translate(struct d_compiler *c, struct d_node *input, struct d_type *type);
struct d_node *d_build_translated(struct d_compiler *c, const struct d_node *translated);
void d_validate_translator(struct d_compiler *c, const struct d_translator *translator);

/* call.c */

struct d_node *d_check_call(struct d_compiler *c, const struct d_syntax *syntax);
struct d_node *d_call(struct d_compiler *c, const char *name, struct d_node *const *arguments,
		      uint32_t count);
/* Checks a call's arguments against parameters as struct d_function has them; "@" is any value. */
struct d_node **d_check_arguments(struct d_compiler *c, const struct d_syntax *call,
				  const char *parameters);
_Noreturn void d_fail_argument(struct d_compiler *c, const char *tag, const struct d_syntax *call,
			       uint32_t index, const char *wanted, const struct d_node *given);

/* action.c */

/* NULL if the call is of no action. */
struct d_node *d_check_action(struct d_compiler *c, const struct d_syntax *call);
/* Adds an action to the clause's record. */
struct d_node *d_record(struct d_compiler *c, enum d_action_kind kind, struct d_node *const *values,
			uint32_t count);

/* format.c */

struct d_format *d_check_format(struct d_compiler *c, const struct d_syntax *call,
				const struct d_node *text);
/* Converts the values in place. printa() may leave keys unused, and may use %@. */
void d_check_conversions(struct d_compiler *c, const struct d_syntax *call,
			 const struct d_format *format, struct d_node **values, uint32_t count);

/* aggregation.c */

struct d_node *d_check_aggregation(struct d_compiler *c, const struct d_syntax *syntax);
struct d_node *d_check_aggregating(struct d_compiler *c, const struct d_syntax *assignment);
bool d_is_aggregating_function(const char *name);
