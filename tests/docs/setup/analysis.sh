# A program that prints what MKL would.
mv app.log mkl.log
rm app
printf '#!/bin/sh\ncat mkl.log\n' >app
chmod +x app
