/* Native code for shop.py. It declares what it uses, so that one build serves every Python. */
void *PyObject_CallNoArgs(void *callable);
void PyErr_SetString(void *type, const char *text);
long PyList_Size(void *list);
void *PyEval_GetFrame(void);
void *PyFrame_GetCode(void *frame);
extern void *PyExc_ValueError;

static void *volatile result;

void call_back(void *callable)
{
	result = PyObject_CallNoArgs(callable);
}

void raise_error(void *unused)
{
	PyErr_SetString(PyExc_ValueError, "no");
	result = 0;
}

void pass_null(void *unused)
{
	result = (void *)PyList_Size(0);
}

void own_fault(void *unused)
{
	*(volatile int *)result = 1;
}

/* Overwrites the type of its caller's code, the second word of any object. */
void corrupt_code(void *unused)
{
	((void *volatile *)PyFrame_GetCode(PyEval_GetFrame()))[1] = (void *)0x4141414141;
	own_fault(unused);
}
