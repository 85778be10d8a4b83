require "fiddle"

def version_function
  library = Fiddle.dlopen("liblzma.so.5")
  Fiddle::Function.new(library["lzma_version_number"], [], Fiddle::TYPE_INT)
ensure
  library.close
end

puts version_function.call
