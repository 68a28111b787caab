# Every scored scenario passes. The nine tasks-* scenarios are not scored, and fail as they do against the fixture itself:
# neither it nor Remit has that extension.
server: []
