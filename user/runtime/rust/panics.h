#pragma once

#include "diagnose/fatal_error.h"

extern const struct fatal_reader rust_panics;

bool rust_explain(struct scene *scene, enum cause_kind kind);
