"""Tables and figures as HTML, SVG and a notebook's view."""
