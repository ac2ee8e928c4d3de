"""What is kept between calls: the audit record."""
