"""From a query to ranked hits: its terms, their candidates, and one SQL query."""
