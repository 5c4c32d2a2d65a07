# A release of web that cannot start. Its timers are short, so that the demo is.

job "web" {
  group "web" {
    count = 3

    update {
      min_healthy_time = "2s"
    }

    restart {
      attempts = 1
      delay    = "1s"
      mode     = "fail"
    }

    reschedule {
      delay = "5s"
    }

    task "app" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo 'FATAL: password authentication failed for user \"web\"' >&2; exit 3"]
      }

      resources {
        cpu    = 20
        memory = 32
      }
    }
  }
}
