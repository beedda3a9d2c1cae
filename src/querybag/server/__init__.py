"""The HTTP service and its workbench: a thin shell over `Index`."""
