require "fiddle"

handles = [Fiddle.dlopen("libm.so.6"), Fiddle::Handle::DEFAULT]
handles.each(&:close)
