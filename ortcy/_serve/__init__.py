"""The HTTP service. Private: users run `ortcy serve`, or import `ortcy.serve.Application`."""
