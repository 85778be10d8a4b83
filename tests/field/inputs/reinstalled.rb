require "fileutils"
require "rbconfig"

built = File.join(RbConfig::CONFIG["archdir"], "fcntl.so").sub("fcntl", "strscan")
FileUtils.cp(built, "strscan.so")
require "./strscan.so"
FileUtils.cp(built, "strscan.so")
puts StringScanner.new("next request").scan(/\w+/)
