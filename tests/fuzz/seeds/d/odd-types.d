union u { int x; }; union v { union u; union u; }; struct e { } g; int (*t)[int];
struct a { struct { struct a *p; } q; }; typedef int dev_t;
BEGIN { trace(g); trace(sizeof(trace(1), getmajor(1))); @[stack(1)] = count(); self->e = g; }
