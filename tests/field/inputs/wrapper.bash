client=${CLIENT:-deploy}
deploy() { "$client" "$@"; }
deploy status
