"""What every other package stands on: image conventions, tiles, threads, progress and errors."""
