module scheduler

go 1.22

require podfit v0.0.0

replace podfit => ../../go
