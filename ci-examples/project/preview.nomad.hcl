# One copy of the service for each pull request.

variable "image" {
  type = string
}

variable "pr" {
  type = string
}

# A label cannot use variables, so the name comes from id.
job "web-preview" {
  id        = "web-${var.pr}"
  name      = "web-${var.pr}"
  namespace = "preview"

  group "web" {
    network {
      port "http" {
        to = 8080
      }
    }

    # Under production's name, it would get production's traffic.
    service {
      name = "web-${var.pr}"
      port = "http"

      check {
        type     = "http"
        path     = "/health"
        interval = "5s"
        timeout  = "2s"
      }
    }

    task "web" {
      driver = "docker"

      config {
        image = var.image
        ports = ["http"]
      }

      resources {
        cpu    = 100
        memory = 128
      }
    }
  }
}
