"""What a build or train tries on request, and keeps if it wins: tuned spaces and the slower tier."""
