require "fiddle/import"

module Libc
  extend Fiddle::Importer
  dlload "libc.so.6"
  extern "char *gnu_get_libc_version()"
end

version = Libc.gnu_get_libc_version
puts version.to_s
Fiddle.free(version.to_i)
