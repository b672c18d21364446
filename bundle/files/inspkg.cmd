@"%~dp0python\python.exe" -m inspkg %*
