set(flags "-Wall ")
foreach(target RANGE 40)
  string(APPEND flags "${flags}")
endforeach()
