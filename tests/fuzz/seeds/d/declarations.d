enum e { A = 1 << 2, B, }; typedef union { char c[9]; struct { short s : 3; }; } u_t;
struct p { int x; u_t u; long (*f)(int, ...); string s; } g, *q; self struct p t; this int l[2][3];
int a[string, int]; extern long jiffies; static inline int f(void) { return 0; }
provider shop { probe order(int); };
BEGIN { g.u.s = B; self->t = g; this->l[g.x][1] = sizeof(u_t) + offsetof(struct p, s);
	a["k", 1]++; q = (struct p *)alloca(300); q->x -= `jiffies; print(q); }
