"""What every package needs: errors, the console, storage, validation and local parallelism."""
