# Work that has to finish before the services that need it are deployed.

job "migrate" {
  type = "batch"

  group "migrate" {
    reschedule {
      attempts = 0
    }

    restart {
      attempts = 0
    }

    task "migrate" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo applied 2 migrations"]
      }

      resources {
        cpu    = 20
        memory = 32
      }
    }
  }
}
