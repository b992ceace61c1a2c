/* Runs net.c on raw rows. cells.h has a line for each member of the row, in the order in which the
 * cells come: a number as a double, and a category as its text with a zero after it.
 *
 * For each sample it writes doubles: whether net_predict_row() took it, its outputs, and those of
 * net_predict() after net_encode(). Each buffer has exactly its stated size. */
#include "net.h"

#include <stdio.h>
#include <stdlib.h>

#ifndef ROWS
#define ROWS 1
#endif

#define NUMBER(member)                                          \
    if (fread(&row->member, sizeof row->member, 1, stdin) != 1) \
        return 0;
#define CATEGORY(member, from_text) \
    if (!read_text())               \
        return 0;                   \
    row->member = from_text(text);

static char text[8192];

int read_text(void)
{
    for (size_t i = 0; i < sizeof text && fread(text + i, 1, 1, stdin) == 1; i++)
        if (!text[i])
            return 1;
    return 0;
}

static int read_row(net_row *row)
{
#include "cells.h"
    return 1;
}

static void write_number(double number)
{
    fwrite(&number, sizeof number, 1, stdout);
}

static void answer(const net_row *rows, void *workspace)
{
    float inputs[NET_INPUTS], floats[NET_OUTPUTS] = {0};
    net_output outputs[NET_OUTPUTS] = {0};
    write_number(net_predict_row(outputs, rows, workspace));
    if (net_encode(inputs, rows))
        net_predict(floats, inputs, workspace);
    for (int i = 0; i < NET_OUTPUTS; i++)
        write_number(outputs[i]);
    for (int i = 0; i < NET_OUTPUTS; i++)
        write_number(floats[i]);
}

int main(void)
{
    net_row rows[ROWS];
    char *room = (char *)malloc(NET_WORKSPACE_BYTES + 4);
    for (int i = 0; room && read_row(&rows[i % ROWS]); i++)
        if (i % ROWS == ROWS - 1)
            answer(rows, room + 4); /* which is aligned, and so loses the most */
    free(room);
    return 0;
}
