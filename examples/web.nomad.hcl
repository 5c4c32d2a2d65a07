# A service that works. It needs only the raw_exec driver and a shell.

variable "release" {
  type    = string
  default = "1.0"
}

job "web" {
  group "web" {
    count = 3

    update {
      max_parallel     = 2
      min_healthy_time = "2s"
    }

    task "app" {
      driver = "raw_exec"

      config {
        command = "/bin/sh"
        args    = ["-c", "echo serving release $RELEASE; exec sleep 86400"]
      }

      env {
        RELEASE = var.release
      }

      resources {
        cpu    = 20
        memory = 32
      }
    }
  }
}
