"""What the job tests share: running flowrun, reference results and comparison."""
