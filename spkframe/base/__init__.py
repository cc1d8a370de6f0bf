"""What every layer uses: errors, files, progress, threads and stored dataclasses."""
