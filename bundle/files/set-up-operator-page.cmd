@echo off
setlocal
"%~dp0python\python.exe" -m inspkg_launchers.set_up %*
set result=%errorlevel%
pause
exit /b %result%
