module podfit

go 1.22
