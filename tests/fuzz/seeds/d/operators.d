tick-1s /x < 3 && !(y || 'a' ^^ 0x7fUL)/ { x = y = -$1 % 2; x <<= ~y / x--; z = (char)x ? &p[1] - p : 010;
	if (execname != $$3) { this->s = strjoin("a" "\x41\n", lltostr(x)); } else x, y; }
int y, *p;
