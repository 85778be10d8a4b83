require "fiddle"

def comparator
  Fiddle::Closure::BlockCaller.new(Fiddle::TYPE_INT, [Fiddle::TYPE_VOIDP] * 2) { |a, b| a[0] - b[0] }
end

kept = Thread.new { [comparator] }.value
GC.verify_compaction_references(double_heap: true, toward: :empty)
types = [Fiddle::TYPE_VOIDP, Fiddle::TYPE_SIZE_T, Fiddle::TYPE_SIZE_T, Fiddle::TYPE_VOIDP]
qsort = Fiddle::Function.new(Fiddle::Handle::DEFAULT["qsort"], types, Fiddle::TYPE_VOID)
qsort.call(+"dcba", 4, 1, kept[0])
