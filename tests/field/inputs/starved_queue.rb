results = Queue.new
Thread.new { [1, 2].each { |job| results << job } }
3.times { results.pop }
