// cause: abort
// only: glibc, since Debian has no C++ library for musl
// says: pure virtual
#include "../common.h"
struct Shape;
NOINLINE void draw_shape(Shape *shape);
struct Shape {
	Shape()
	{
		draw_shape(this);
	}
	virtual void draw() = 0;
};
struct Circle : Shape {
	void draw() override
	{
	}
};
NOINLINE void draw_shape(Shape *shape)
{
	HIDE(shape)->draw();
	BARRIER();
}
int main()
{
	Circle circle;
	return 0;
}
