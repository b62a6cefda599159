"""GNU Radio receivers that learn while they run: a two-way relay demapper and a channel chart."""
