name        = "preview"
description = "Previews of pull requests"

# raw_exec would give a pull request the node itself.
capabilities {
  enabled_task_drivers = ["docker"]
}
