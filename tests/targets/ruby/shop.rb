# Dies in the way that its first argument names, below a few kinds of Ruby frame.
require ENV.fetch("EXTENSION")

# Writes Ruby's own account of a stack. From 3.4 on, its labels have the class too.
def tell(places)
  File.open(ENV.fetch("ORACLE"), "a") do |file|
    places.each { |at| file.puts "#{at.path}\t#{at.lineno}\t#{at.label.sub(/[\w:]+[#.]/, "")}" }
    file.puts
  end
end

def fault
  tell(caller_locations(0)); poke
end

class Cart
  define_method(:lines) do |action|
    send(action)
  end

  def initialize(action)
    [1].sort_by { |item| préparer_价_with_a_name_too_long_to_be_embedded(action) }
  end

  def préparer_价_with_a_name_too_long_to_be_embedded(action)
    lines(
      action
    )
  end
end

def sleeper(depth)
  depth.zero? ? sleep : sleeper(depth - 1)
end

def threads
  3.times do |depth|
    thread = Thread.new { sleeper(depth) }
    Thread.pass until thread.backtrace_locations.first&.base_label == "sleep"
    tell(thread.backtrace_locations)
  end
  fault
end

def deep(depth = 900)
  depth.zero? ? fault : deep(depth - 1)
end

def long
  eval("x = 0\n#{"x += [x].size\n" * Integer(ARGV[1])}fault\nx", binding, "long.rb")
end

def forked
  Process.wait(fork { fault })
end

def later
  puts "waiting"
  $stdout.flush
  $stdin.gets
  fault
end

def callback
  with_block { fault }
end

def rescued
  raise IOError
rescue IOError
  callback
end

def fiber
  Fiber.new { fault }.resume
end

def ractor
  Ractor.new { poke }
  sleep 10
end

def parent
  tell(caller_locations(0)); Process.ppid
end

def spin(rounds)
  rounds -= 1 while rounds > 0
end

def busy
  spin(100_000) while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < 0.5
end

Cart.new(ARGV[0])
