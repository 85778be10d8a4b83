# Ends in the way that its argument names.
class OutOfStock < StandardError; end

def reserve(item)
  raise OutOfStock, "no #{item} left" # THROW
end

def order
  reserve("tea") # CALL
end

case ARGV[0]
when "printed"
  begin
    order
  rescue OutOfStock => error
    warn error.full_message(highlight: false)
    exit 1
  end
when "chained"
  begin
    Integer("tea")
  rescue ArgumentError
    order
  end
when "in-thread"
  Thread.new { order }.join rescue exit 1
when "memory" then "tea" * (1 << 50)
when "exit" then abort "usage: shop (MODE)"
else order
end
