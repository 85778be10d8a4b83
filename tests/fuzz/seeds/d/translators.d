struct to { long b; string c; char d[4]; } whole;
translator struct to < int i > { b = i + 1; c = i ? "set" : "unset"; d = "abc"; };
inline int twice[int n] = 2 * n; inline struct to *me = xlate <struct to *> (twice[pid]);
END { whole = xlate <struct to> (1); trace(me->c); trace(*me); trace(curpsinfo->pr_fname); }
