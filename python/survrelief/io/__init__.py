"""From files to checked tables. Every guess ends in the reading plan."""
