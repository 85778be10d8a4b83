require "yaml"

settings = YAML.load(<<~TEXT)
  shared: &shared
    pool: 5
  production:
    <<: *shared
TEXT
puts settings["production"]
