module podfit/scheduler

go 1.22
