# See known.py.
class Thing; end

def inner
  Thing.new
  String.new(capacity: 1_000_000)
  sleep 0.02
end

def middle
  stop = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + 0.03
  7**200_000 while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < stop
  inner; inner; inner
end

def outer
  middle; middle
end

def fail_once
  Integer("x")
rescue ArgumentError
  GC.start
end

GC.disable
Process.kill "STOP", $$
outer
GC.enable
fail_once
exit! 0
