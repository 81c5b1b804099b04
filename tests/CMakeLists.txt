costd_executable(op_table SOURCES op_table.cc LINK costd_ops)
